"""Find the spans of time in a model's free-text answer. Text is only ever matched, never evaluated.

An answer is first cut down to its final part, then rewritten into plain spellings, and then matched against the forms
in which a span is given. Patterns are compiled on first use, since most files hold no text.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from cdcl_bench.files.clock import seconds_of

MAX_CHARACTERS = 20_000  # of the final answer, without its reasoning


class TextSpan(NamedTuple):
    start: float
    end: float  # infinite for "until the end of the video", whose duration the labels give
    unit: str | None  # "seconds", "percent" or "frames" where the text says so


# One time: a clock time, an amount such as "1 min 20 s", a frame or a bare number.
_NUMBER = r"(?:\d{1,9}(?:\.\d{1,20})?|\.\d{1,20})"
_ORDINAL = r"(?:st|nd|rd|th)?"
_SECONDS_IN = {
    r"milliseconds?|ms": 0.001,
    r"seconds?|seonds?|secs?|s": 1.0,  # "seonds" is in the prompt of lmms-eval, and models copy it
    r"minutes?|mins?|m": 60.0,
    r"hours?|hrs?|h": 3600.0,
}
_TIME_UNIT = rf"(?:{'|'.join(_SECONDS_IN)})(?![a-z])"
_AMOUNT = rf"{_NUMBER}{_ORDINAL}[ -]?{_TIME_UNIT}"
_LARGER_AMOUNT = rf"{_NUMBER} ?(?:hours?|hrs?|h|minutes?|mins?|m),? ?(?:and )?(?={_NUMBER} ?[ms])"
_CLOCK = r"\d{1,3}(?::[0-5]\d){1,2}(?:\.\d{1,6})?"
_TIME = (
    r"(?<![\w.])(?<!\d:)(?:"
    rf"{_CLOCK}(?: ?{_TIME_UNIT})?"
    rf"|(?:{_LARGER_AMOUNT}){{0,2}}{_AMOUNT}"
    rf"|(?:frames?|seconds?) ?{_NUMBER}"
    rf"|{_NUMBER}{_ORDINAL}(?: ?(?:%|per ?cent|frames?))?"
    r")(?!\d|[:.]\d)"
)

_THE_END = r"the (?:very )?end(?: of the (?:video|clip)\b|(?! ?(?:\w+ )?(?:of|time|is|at)\b|[\w:=]))"

# The words around two times.
_FIRST, _SECOND = rf"(?P<start>{_TIME})", rf"(?P<end>{_TIME}|{_THE_END})"
_ABOUT = r"(?:(?:the|about|around|approximately|roughly) ){0,2}~?"
_DASH = r"(?:-{1,2}>?|~|\b(?:to|until|till|through)\b)"
_LEADS_TO_TIME = r"(?:[^\d.!?]{0,80}?\b(?:at|from|is|on|around|about|by|after)\b|[^\d]{0,30}?[:=]|\W{0,3})\W{0,4}"
_BEGINS = r"(?<![a-z])(?:start|begin|began|onset)[a-z_]{0,12}"
_ENDS = r"(?<![a-z])(?:end|finish|stop|conclude|offset)(?:e?s|e?d|ing|_[a-z]{1,12}|time)?(?![a-z])"
_GOES_ON_TO = r"\b(?:until|till|through|(?:continu|last|go|run)[a-z]{0,3}(?: on)? to) "
_BEGINS_AT = rf"{_BEGINS}{_LEADS_TO_TIME}{_ABOUT}{_FIRST}(?:-{_TIME})?"
_LASTS = r"\b(?:last(?:s|ing|ed)?(?: for)?|for|duration(?: of)?)\W{1,4}"

# The forms of a span, in the order in which they are tried.
_START_THEN_END = rf"{_BEGINS_AT}[^\d]{{0,160}}?(?:{_ENDS}{_LEADS_TO_TIME}|{_GOES_ON_TO}){_ABOUT}{_SECOND}"
_END_THEN_START = rf"{_ENDS}[\"']? ?[:=] ?[\"']?{_SECOND}[^\d{{}}]{{0,80}}?{_BEGINS}\W{{1,5}}{_FIRST}"
_RANGE = rf"{_FIRST}(?: mark)? ?{_DASH} ?{_ABOUT}{_SECOND}"
_BETWEEN = rf"\b(?:between|times? are|timestamps are):? {_ABOUT}{_FIRST}(?: mark)? and {_ABOUT}{_SECOND}"
_PAIR = rf"(?:^|[\[(]) ?[\"']?{_FIRST}[.\"']? ?[,; ] ?[\"']?{_SECOND}[.\"']?(?:, ?{_NUMBER})? ?(?:[\])]|$)"
_START_THEN_LENGTH = rf"{_BEGINS_AT}[^\d]{{0,80}}?{_LASTS}{_ABOUT}{_SECOND}"
_AT_THEN_END = rf"\bat {_ABOUT}{_FIRST}[^\d.]{{0,160}}?\band {_ENDS} at {_ABOUT}{_SECOND}"
_FORMS = (_START_THEN_END, _END_THEN_START, _RANGE, _BETWEEN, _PAIR, _START_THEN_LENGTH, _AT_THEN_END)

# A bare number is a time only if no noun follows it: "2 to 3 people" is no span.
_NO_NOUN = r" ?(?:$|[^\w ]|(?:and|as|at|before|but|during|for|from|in|into|is|mark|of|on|or|the|then|wh\w+|with)\b)"
# What comes just before a span that is no answer.
_A_FORMAT = r"(?:example is|format(?: like| such as))\W{0,3}$"
_WITHIN = r"(?: anywhere)?(?: (?:at|in|from|during|within))?(?: the)? $"
_A_DENIAL = (
    rf"(?:\bnot|n't|\bnever|\bnothing)(?: (?:occur|happen|appear|takes? place|visible|present|shown|seen)s?)?{_WITHIN}"
    rf"|(?:\bnot|n't|cannot|unable to) (?:find|locate|see|identify) (?:it|(?:the|this|that) (?:event|action)){_WITHIN}"
)
# What comes just before a span that may describe something else than the event.
_AN_EXAMPLE = r"(?:for example|e\.g\.)[^\d.]{0,50}$"
_A_LENGTH = rf"\b(?:lasts|lasting|takes|duration of|for) {_ABOUT}$"
_THE_VIDEO = (
    r"\b(?:video|clip)(?:'s)?(?: (?:is|lasts|runs|spans|covers|ranges|goes|duration|length)){0,2}\W{0,3}(?:from )?$"
)

# Where each turn begins, in a log that echoes the prompt with its chat template.
_USERS_TURN = r"\b(?:user|human)(?::|\n|\|>|<\|)|\[inst\]"
_MODELS_TURN = r"\bassistant(?::|\n|\|>|<\|)|\[/inst\]|(?:\n|<start_of_turn>)model\n"
# A sentence in a JSON object, under another key than that of the answer.
_JSON_COMMENT = (
    r'"(?![a-z_]{0,20}(?:answer|response|time))[a-z_ ]{1,30}" ?: ?"(?=(?:(?:[^"\\ ]|\\.){1,40} ){3})(?:[^"\\]|\\.)*"'
)
_TABLE = r"(?m)^ {0,8}\|.{1,500}\n {0,8}\|[-:| ]{3,500}\r?(?:\n {0,8}\|.{1,500})+"
_REASONING = r"(?:think|thinking|thought|reason|reasoning)[>\u25b7]"
# Each spelling with its plain form, applied in this order.
_REWRITINGS = {
    r"[\u2010-\u2015\u2212\u2192]": "-",
    r"(?m)^ {0,8}\d{1,2}[.)] ": "",  # the numbers of a list
    r"<(start|end)[a-z_]{0,12}>": r" \1: ",
    r'"from"( ?:[^:]{1,30})"to"': r'"start"\1"end"',
    r"^\{([\d ,.]{1,40})\}": r"[\1]",  # what \boxed held
    r"```[a-z]{0,10}|[*`$]|</?[a-z_|]{1,30}>|<(?=\d)|(?<=[\ds])>|\bt ?= ?": " ",
    r"\n[ \t]{0,20}(?=[a-z])": "; ",  # a word on the next line is not the noun of a number
    r"\s+": " ",
    # A quoted query, in which numbers are no times.
    r"(?<!\w)(['\"])(?=[a-z]{1,30} [a-z0-9])[^'\"]{0,300}\1(?= (?:happen|occur|start|begin|take|is))": "it",
    rf"\b(start|end)(?: time)?(?:_| \(| )(frame|ms)[a-z_]{{0,8}}\)?(\W{{1,4}}{_NUMBER})": r"\1\3 \2",
    r"(\d:\d\d),(\d{3})\b": r"\1.\2",  # as in subtitles
    rf"(?<![\d.,\[])(\d{{1,3}}),(\d{{3}})(?= ?(?:{_DASH}|{_TIME_UNIT}|frame))": r"\1\2",
    rf"(?<![\d.,\[])(\d{{1,5}}),(\d{{1,2}})(?= ?(?:{_DASH}|{_TIME_UNIT}))": r"\1.\2",
    rf"\bframe {_NUMBER} \(({_CLOCK}|{_AMOUNT})\)": r"\1",
    rf"(?<=[\ds]) \({_TIME}\)": "",  # the same time in another unit
    rf"\[({_TIME})\]": r"\1",
    rf"\bthe end(?: of the (?:video|clip))?(?:,? at {_ABOUT}({_TIME})| \(({_TIME})\))": r"\1\2",
    rf"(\bfrom {_ABOUT}{_TIME}) onwards?\b": r"\1 to the end",
    r"\bfrom the (?:very )?(?:start|beginning)(?: of the (?:video|clip))? (?=to|until)": "from 0 ",
    rf"\b(?:in|during|for|within) the first (?={_AMOUNT})": "in the video from 0 to ",
}


def spans_in(answer: str, sentence: str = "") -> list[TextSpan]:
    """The spans that an answer gives, in its order. Numbers within the query's own `sentence` are no times."""
    sentence = sentence.lower().strip(" .")
    for text in _final_parts(answer.lower()):
        if re.search(r"\d", sentence) and re.search(r"[a-z]", sentence):
            text = text.replace(sentence, " it ")
        text = _tables_as_text(text[:MAX_CHARACTERS])
        for spelling, plain in _REWRITINGS.items():
            text = re.sub(spelling, plain, text)
        if spans := _spans(text.strip()):
            return spans
    return []


def _final_parts(text: str) -> Iterator[str]:
    """What is marked as the answer, and then all that follows any reasoning."""
    if re.search(_USERS_TURN, text):
        text = re.split(_MODELS_TURN, text)[-1]
    if "<answer>" in text:
        marked, _, after = text.rpartition("<answer>")[2].partition("</answer>")
        yield from (*_json_first(marked), after)
        return
    text = re.split(rf"[<\u25c1]/{_REASONING}", text)[-1]
    text = re.split(rf"[<\u25c1]{_REASONING}", text)[0]  # reasoning that was cut off is no answer
    *before, marked = re.split(r"\b(?:final answer|answer)(?: is\b|\**:)|\\boxed", text)
    yield from _json_first(marked)
    if before:
        yield text


def _json_first(text: str) -> list[str]:
    """The keys of a JSON answer count before any times in the sentences that explain it."""
    return list(dict.fromkeys([re.sub(_JSON_COMMENT, "", text[:MAX_CHARACTERS]), text]))


def _tables_as_text(text: str) -> str:
    """In a Markdown table, each cell is put after the name of its column, as in `start: 12; end: 20`."""

    def as_text(table: re.Match[str]) -> str:
        header, _rule, *rows = (line.strip(" |\r").split("|") for line in table[0].splitlines())
        if re.search(r"\d", "".join(header)):  # the table has no names, only rows
            return "\n".join(":".join(row) for row in [header, *rows])
        cells = []
        for row in rows:
            # With its end last, one row's start is never paired with the next row's end.
            named = sorted(zip(header, row, strict=False), key=lambda cell: bool(re.search(_ENDS, cell[0])))
            cells += [f"{name.strip(' *')}: {value.strip()}" for name, value in named]
        return "\n".join(cells)

    return re.sub(_TABLE, as_text, text) if "|" in text else text


def _spans(text: str) -> list[TextSpan]:
    """Spans of the event are preferred to asides, and then spans with a unit to bare ones."""
    found: list[tuple[range, TextSpan, bool]] = []
    for form in _FORMS:
        for match in re.finditer(form, text):
            extent = range(min(match.start("start"), match.start("end")), match.end())
            is_new = all(extent.stop <= other.start or other.stop <= extent.start for other, _, _ in found)
            before = text[max(0, match.start() - 70) : match.start()]
            if is_new and not re.search(f"{_A_FORMAT}|{_A_DENIAL}", before) and (span := _span(match, text)):
                is_the_video = span.start == 0 and re.search(_THE_VIDEO, before)
                is_aside = is_the_video or span.end == math.inf or re.search(f"{_A_LENGTH}|{_AN_EXAMPLE}", before)
                found.append((extent, span, bool(is_aside)))
    found.sort(key=lambda item: item[0].start)
    spans = [span for _, span, is_aside in found if not is_aside] or [span for _, span, _ in found]
    return list(dict.fromkeys([span for span in spans if span.unit] or spans))


def _span(match: re.Match[str], text: str) -> TextSpan | None:
    (start, start_unit), (end, end_unit) = _value(match["start"]), _value(match["end"])
    unit, form = end_unit or start_unit, match.re.pattern
    after = text[max(match.end("start"), match.end("end")) :][:20]
    if unit is None and not re.match(_NO_NOUN, after):
        return None
    if start_unit is None and form in (_RANGE, _BETWEEN):  # in "1 to 2 minutes" the unit is that of both
        start *= _scale_of_single_amount(match["end"])
    if form == _START_THEN_LENGTH or (form == _START_THEN_END and after.startswith(" later")):
        end += start
    return TextSpan(min(start, end), max(start, end), unit)


def _scale_of_single_amount(time: str) -> float:
    amount = re.fullmatch(rf"{_NUMBER}{_ORDINAL}[ -]?({_TIME_UNIT})", time)
    return _seconds_of_unit(amount[1]) if amount else 1.0


def _seconds_of_unit(word: str) -> float:
    return next(seconds for spellings, seconds in _SECONDS_IN.items() if re.fullmatch(spellings, word))


def _value(time: str) -> tuple[float, str | None]:
    """The number that a time stands for, in seconds unless its unit is percent or frames."""
    if re.fullmatch(_THE_END, time):
        return math.inf, None
    if clock := re.match(_CLOCK, time):
        return seconds_of(clock[0]), "seconds"
    if amounts := re.findall(rf"({_NUMBER}){_ORDINAL}[ -]?({_TIME_UNIT})", time):
        return sum(float(number) * _seconds_of_unit(word) for number, word in amounts), "seconds"
    number = float(re.findall(_NUMBER, time)[0])
    for mark, unit in (("%", "percent"), ("cent", "percent"), ("frame", "frames"), ("second", "seconds")):
        if mark in time:
            return number, unit
    return number, None
