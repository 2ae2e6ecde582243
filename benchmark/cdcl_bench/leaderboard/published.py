"""Figures as the CDCL and CVSE papers print them. None is recomputed."""

from cdcl_bench.presentation.tables import Table

_CDCL = '"Content Feature Contrastive Disentangling for Video Corpus Moment Retrieval"'
_CVSE = '"Causal Visual-Semantic Enhancement for Video-Text Retrieval"'


def _table(title: str, header: str, *rows: str, labels: int = 2) -> Table:
    return Table(title, header.split("|"), [row.split("|") for row in rows], labels)


PUBLISHED = [
    _table(
        f"Published in {_CDCL}, Tables 1 to 3. Its test-OOD also draws on TVR's private test labels.",
        "method|split|VCMR R1@0.5|VCMR R10@0.5|VCMR R1@0.7|VCMR R10@0.7|VMR R1@0.5|VMR R1@0.7",
        "XML|TVR|5.60|16.14|2.46|9.25|30.75|13.41",
        "XML|test-OOD|2.93|10.60|1.58|6.17|24.90|11.71",
        "XML + CDCL without TCL|test-OOD|3.41|11.75|1.68|6.76|27.67|13.01",
        "XML + CDCL|test-OOD|3.63|12.32|1.97|7.30|28.41|13.76",
        "ReLoCLNet|TVR|7.97|21.18|4.10|13.88|31.24|14.84",
        "ReLoCLNet|test-OOD|4.30|13.57|2.35|8.66|25.07|11.84",
        "ReLoCLNet + CDCL|test-OOD|4.49|14.23|2.41|9.22|28.15|13.84",
    ),
    _table(
        f"Published in {_CVSE}.",
        "method|dataset|T2V R@1|T2V R@5|T2V R@10|T2V MnR|V2T R@1|V2T R@5|V2T R@10|V2T MnR",
        "CLIP4Clip|MSR-VTT 9k|44.5|71.4|81.6|15.3|42.7|70.9|80.6|11.6",
        "CVSE|MSR-VTT 9k|49.0|74.1|83.3|12.4|45.8|74.4|83.4|11.5",
        "CLIP4Clip|MSVD|45.2|75.5|84.3|10.3|62.0|87.3|92.6|4.3",
        "CVSE|MSVD|49.4|77.3|86.0|9.3|68.5|91.2|95.0|3.0",
        "CLIP4Clip|LSMDC|22.6|41.0|49.1|61.0|20.8|39.0|48.6|54.2",
        "CVSE|LSMDC|26.0|43.3|54.3|53.5|22.9|42.9|50.7|50.0",
    ),
]
