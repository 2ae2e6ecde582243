"""Find the spans of time in a model's free-text answer. Text is only ever matched, never evaluated."""

import re
from typing import NamedTuple

from cdcl_bench.files.clock import seconds_of

MAX_CHARACTERS = 20_000  # of the final answer, without its reasoning


class TextSpan(NamedTuple):
    start: float
    end: float
    unit: str | None  # "seconds", "percent" or "frames" where the text says so


_NUMBER = r"(?:\d{1,9}(?:\.\d{1,20})?|\.\d{1,20})"
# "seonds" is in the prompt of lmms-eval, and models copy it.
_SECONDS_IN = {
    r"milliseconds?|ms": 0.001,
    r"seconds?|seonds?|secs?|s": 1.0,
    r"minutes?|mins?|m": 60.0,
    r"hours?|hrs?|h": 3600.0,
}
_TIME_UNIT = rf"(?:{'|'.join(_SECONDS_IN)})(?![a-z])"
_AMOUNT = rf"{_NUMBER}(?:st|nd|rd|th)?[ -]?{_TIME_UNIT}"
_CLOCK = r"\d{1,3}(?::[0-5]\d){1,2}(?:\.\d{1,6})?"
_TIME = (
    r"(?<![\w.:])(?:"
    rf"{_CLOCK}(?: ?{_TIME_UNIT})?"
    rf"|(?:{_NUMBER} ?(?:hours?|hrs?|h|minutes?|mins?|m),? ?(?:and )?(?={_NUMBER} ?(?:m|s))){{0,2}}{_AMOUNT}"
    rf"|(?:frames?|seconds?) ?{_NUMBER}"
    rf"|{_NUMBER}(?: ?(?:%|per ?cent|frames?))?"
    r")(?![\d:]|\.\d)"
)
_FIRST, _SECOND = rf"(?P<start>{_TIME})", rf"(?P<end>{_TIME})"
_ABOUT = r"(?:(?:the|about|around|approximately|roughly) ){0,2}"
_LEADS_TO_TIME = r"(?:[^\d.!?]{0,80}?\b(?:at|from|is|on|around|about|by|after)\b|[^\d]{0,30}?[:=]|\W{0,3})\W{0,4}"
_BEGINS = r"(?<![a-z])(?:start|begin|began|onset)[a-z_]{0,12}"
_ENDS = r"(?<![a-z])(?:end(?:s|ed|ing)?|finish|stop|conclude|offset)(?:e?s|e?d|ing|_[a-z]{1,12}|time)?(?![a-z])"

# These are compiled on first use, since most files hold no text.
_START_THEN_END = (
    rf"{_BEGINS}{_LEADS_TO_TIME}{_ABOUT}{_FIRST}[^\d]{{0,160}}?"
    rf"(?:{_ENDS}{_LEADS_TO_TIME}|\b(?:until|till|through) ){_ABOUT}{_SECOND}"
)
_END_THEN_START = rf"{_ENDS}[\"']? ?[:=] ?[\"']?{_SECOND}[^\d{{}}]{{0,80}}?{_BEGINS}\W{{1,5}}{_FIRST}"
_START_THEN_LENGTH = (
    rf"{_BEGINS}{_LEADS_TO_TIME}{_ABOUT}{_FIRST}[^\d]{{0,80}}?\b(?:last(?:s|ing|ed)?(?: for)?|for) {_ABOUT}{_SECOND}"
)
_RANGE = rf"{_FIRST}(?: mark)? ?(?:-{{1,2}}>?|~|\b(?:to|until|till|through)\b) ?{_ABOUT}{_SECOND}"
_BETWEEN = rf"\bbetween {_ABOUT}{_FIRST}(?: mark)? and {_ABOUT}{_SECOND}"
_PAIR = rf"(?:^|[\[(]) ?[\"']?{_FIRST}[\"']? ?[,; ] ?[\"']?{_SECOND}[\"']?(?:, ?{_NUMBER})? ?(?:[\])]|\.?$)"

# A bare number is a time only if no noun follows it: "2 to 3 people" is no span.
_NO_NOUN = re.compile(
    r" ?(?:$|[^\w ]|(?:and|as|at|before|but|during|for|from|in|into|is|mark|of|on|or|the|then|when|where|while|with)\b)"
)
# The length of the whole video, and the example in a prompt that a model repeats.
_NOT_THE_ANSWER = re.compile(
    r"(?:\b(?:video|clip) (?:is|lasts|runs|spans|covers|ranges|goes)"
    r"|video(?:'s)? (?:duration|length)(?: is)?|example is)"
    r"\W{0,3}(?:from )?$"
)
_QUOTED_WORDS = re.compile(
    r"(?<!\w)(['\"])(?=[a-z]{1,30} [a-z0-9])[^'\"]{0,300}\1(?= (?:happen|occur|start|begin|take|is))"
)


def spans_in(answer: str, sentence: str = "") -> list[TextSpan]:
    """The spans that an answer gives, in its order. Numbers within the query's own `sentence` are no times."""
    text = _final_answer(answer.lower())
    sentence = " ".join(sentence.lower().split()).strip(".")
    if re.search(r"\d", sentence) and re.search(r"[a-z]", sentence):
        text = text.replace(sentence, " it ")
    text = _QUOTED_WORDS.sub("it", text)

    found: list[tuple[range, TextSpan]] = []
    for pattern in (_START_THEN_END, _END_THEN_START, _RANGE, _BETWEEN, _PAIR, _START_THEN_LENGTH):
        for match in re.finditer(pattern, text):
            extent = range(min(match.start("start"), match.start("end")), match.end())
            is_new = all(extent.stop <= other.start or other.stop <= extent.start for other, _ in found)
            if is_new and (span := _span(match, text)):
                found.append((extent, span))
    spans = [span for _, span in sorted(found, key=lambda item: item[0].start)]
    return list(dict.fromkeys([span for span in spans if span.unit] or spans))


def _final_answer(text: str) -> str:
    """What an answer tag holds, or else what follows any reasoning, with plain dashes and no markup."""
    if "<answer>" in text:
        text = text.rpartition("<answer>")[2].partition("</answer>")[0]
    else:
        text = text.rpartition("</think>")[2].partition("<think>")[0]  # reasoning that was cut off is no answer
        text = re.split(r"\b(?:final answer|answer)(?: is\b|\**:)|\\boxed", text)[-1] or text
    text = re.sub("[\u2010-\u2015\u2212]", "-", text[:MAX_CHARACTERS]).replace("\u2192", "->")
    text = re.sub(r"(?m)^ {0,8}\d{1,2}[.)] ", "", text)  # the numbers of a list
    text = re.sub(r"</?(start|end)[a-z_]{0,12}>", lambda tag: " " if "/" in tag[0] else f" {tag[1]}: ", text)
    text = re.sub(r"```[a-z]{0,10}|[*`$]|</?[a-z_|]{1,30}>|<(?=\d)|(?<=[\ds])>", " ", text)
    return " ".join(text.split())


def _span(match: re.Match[str], text: str) -> TextSpan | None:
    (start, start_unit), (end, end_unit) = _value(match["start"]), _value(match["end"])
    unit = end_unit or start_unit
    if unit is None and not _NO_NOUN.match(text, max(match.end("start"), match.end("end"))):
        return None
    if _NOT_THE_ANSWER.search(text, max(0, match.start() - 40), match.start()):
        return None
    if start_unit is None and match.re.pattern in (_RANGE, _BETWEEN):  # in "1 to 2 minutes" the unit is that of both
        start *= _scale_of_single_amount(match["end"])
    if match.re.pattern == _START_THEN_LENGTH:
        end += start
    return TextSpan(min(start, end), max(start, end), unit)


def _scale_of_single_amount(time: str) -> float:
    amount = re.fullmatch(rf"{_NUMBER}[ -]?({_TIME_UNIT})", time)
    return _seconds_of_unit(amount[1]) if amount else 1.0


def _seconds_of_unit(word: str) -> float:
    return next(seconds for spellings, seconds in _SECONDS_IN.items() if re.fullmatch(spellings, word))


def _value(time: str) -> tuple[float, str | None]:
    """The number that a time stands for, in seconds unless its unit is percent or frames."""
    if clock := re.match(_CLOCK, time):
        return seconds_of(clock[0]), "seconds"
    if amounts := re.findall(rf"({_NUMBER})(?:st|nd|rd|th)?[ -]?({_TIME_UNIT})", time):
        return sum(float(number) * _seconds_of_unit(word) for number, word in amounts), "seconds"
    number = float(re.findall(_NUMBER, time)[0])
    for mark, unit in (("%", "percent"), ("cent", "percent"), ("frame", "frames"), ("second", "seconds")):
        if mark in time:
            return number, unit
    return number, None
