import json
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import cdcl_bench
from cdcl_bench.cli import main
from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.synthetic import synthetic_queries
from cdcl_bench.findings import forget_warnings
from cdcl_bench.tasks import TASKS

os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side
settings.register_profile(
    "quick", max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
ROOT = Path(__file__).parents[1]
GIVEN = {
    name: Path(value).resolve() for name, value in os.environ.items() if name.startswith("CDCL_BENCH_TEST_") and value
}


def given_folder(name):
    folder = GIVEN.get(f"CDCL_BENCH_TEST_{name}")
    if folder is None or not folder.is_dir():
        pytest.skip(f"CDCL_BENCH_TEST_{name} names no folder")
    return folder


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CDCL_BENCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def _own_process_state():
    """Registered measures and given warnings last as long as a process, and so would reach the next test."""
    yield
    forget_warnings()
    for task in TASKS.values():
        task.added_measures.clear()


@pytest.fixture(scope="session")
def real():
    """The folder with data/, cases/, expected/ and tools/."""
    return given_folder("DATA")


@pytest.fixture(scope="session")
def tvr_val(real):
    return real / "data/tvr/tvr_val_release.jsonl"


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "corpus.jsonl"
    path.write_bytes(tvr.lines(synthetic_queries(200)))
    return path


@pytest.fixture
def split(corpus):
    return cdcl_bench.make_split("toy", corpus)


def invoked(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def run(*arguments):
    """The standard output of a command that succeeds."""
    result = invoked(*arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def refused(*arguments):
    """The message of a command that fails without a traceback."""
    result = invoked(*arguments)
    assert result.exit_code != 0, result.output
    assert not result.stdout
    return result.stderr


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def write_lines(name, records):
    return write(name, "".join(json.dumps(record) + "\n" for record in records))


def labels(*spans, duration=100.0, **more):
    """A TVR file with query i + 1 on video v<i>."""
    rows = [
        {"desc_id": i + 1, "desc": "a b", "vid_name": f"v{i}", "duration": duration, "ts": ts}
        for i, ts in enumerate(spans)
    ]
    return write_lines("labels.jsonl", [row | more for row in rows])


def submission(lists, task="SVMR", videos=3, ids=None):
    entries = [
        {"desc_id": name, "predictions": rows}
        for name, rows in zip(ids or range(1, len(lists) + 1), lists, strict=True)
    ]
    return write("predictions.json", {"video2idx": {f"v{i}": i for i in range(videos)}, task: entries})


def answers(queries, hit):
    """VMR predictions that are exactly right where `hit` is true, and elsewhere overlap nothing."""
    spans = [query.windows[0] if right else (0, 0) for query, right in zip(queries, hit, strict=True)]
    return cdcl_bench.predictions_from_arrays(queries.ids, spans)


@pytest.fixture
def small():
    from tests.toys import small_split

    return small_split()


@pytest.fixture
def features(small):
    from tests.toys import tvr_features

    return tvr_features(small.queries())


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    from tests.toys import tiny_clip

    return tiny_clip(tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    from tests.toys import tiny_bert

    return tiny_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture
def inputs():
    """Copy a folder of small made-up files from tests/inputs into the test's own folder."""
    return lambda name: shutil.copytree(ROOT / "tests/inputs" / name, ".", dirs_exist_ok=True)


def scored(*arguments):
    """What `score --format json` prints."""
    return json.loads(run("score", *arguments, "--format", "json"))
