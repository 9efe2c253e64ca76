"""Reading an answer out of free text. Any clear answer counts, and none is guessed."""

import re
from collections.abc import Sequence
from string import ascii_lowercase

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)"

_LONGEST_READ = 20_000
# What may come before a letter and after it, from the surest form to the least sure.
_LETTER_FORMS = (
    (r"\banswer\b(?: is| would be)?[\s:\uff1a=-]*(?:option\s)?[(\[]?", ""),
    (r"\A[(\[']?", r"(?=[)\].:,/]|'?$|\s(?:or|and|-)\s)"),
    (r"\b(?:option|choice)\b(?: is)?[\s:]*[(\[]?", ""),
    (r"(?<![\w)])\(?", r"(?=\))"),
)
_JOINED = r"\s?(?:[,;/&]|\s|\bor\b|\band\b|\bmaybe\b){1,6}"
# Before these, an "a" can be no article.
_NO_NOUN = r"(?:because|since|as|which|given|based|or|and|is|looks|seems)\b"
_DENIED_BEFORE = re.compile(
    r"(?:\bnot|n't|\brules? out|\bexcept|\brather than)(?: an?| the)? \(?$", re.I
)
_DENIED_AFTER = r"(?: is (?:not|wrong|incorrect|unlikely)|: no)\b"


def without_thinking(text: str) -> str:
    """Thinking that was cut short is no answer either."""
    return text.rpartition("</think>")[2].partition("<think>")[0]


def _plain(text: str) -> str:
    text = without_thinking(text)
    if len(text) > _LONGEST_READ:  # an answer comes first or last
        text = f"{text[: _LONGEST_READ // 2]}\n{text[-_LONGEST_READ // 2 :]}"
    text = re.sub(
        r"</?answer>|\\(?:boxed|text)(?=\{)|[*_`$\"\u201c\u201d{}#]", " ", text, flags=re.I
    )
    lines = (" ".join(line.split()) for line in text.splitlines())
    return re.sub(r" (?=[).:,])|(?<=\() ", "", "\n".join(filter(None, lines)))


def read_yes_no(text: str) -> str | None:
    """The first word if it is one of the two; else the only one of them that occurs."""
    plain = _plain(text).lower()
    if re.match(r"\W*(yes|no) ?(/|or|and) ?(yes|no)\b", plain):
        return None
    words = re.findall(r"[^\W_]+(?:-[^\W_]+)*", plain)
    found = set(words[:1]) & {"yes", "no"} or set(words) & {"yes", "no"}
    return found.pop() if len(found) == 1 else None


def read_choice(text: str, options: Sequence[str]) -> int | None:
    """The index of the option that is named: by a stated letter, a leading one, or its text."""
    plain, letters = _plain(text), ascii_lowercase[: len(options)]
    if not letters:
        return None
    for start, end in _LETTER_FORMS:
        marks = re.finditer(rf"{start}([{letters}])(?![\w-]|[.']\w){end}", plain, re.I | re.M)
        named = {n for mark in marks for n in _named_at(mark, plain, options)}
        if named:
            return named.pop() if len(named) == 1 else None
    return _by_text(plain, options)


def _named_at(mark: re.Match[str], plain: str, options: Sequence[str]) -> list[int]:
    """The letter's option, and a second one if the reply goes straight on to offer it."""
    index, rest = ascii_lowercase.index(mark[1].lower()), plain[mark.end() :]
    own = rf"[)\].:]?(?: {re.escape(options[index])})?"
    is_article = index == 0 and re.match(
        rf" (?!{_NO_NOUN}|{re.escape(options[0])}$)\w", rest, re.I | re.M
    )
    if is_article or _is_denied(mark) or re.match(own + _DENIED_AFTER, rest, re.I):
        return []
    other = re.match(
        rf"{own}{_JOINED}\(?([{ascii_lowercase[: len(options)]}])(?:[)\]:]|\.(?!\w)|$)"
        rf"(?!{_DENIED_AFTER})",
        rest,
        re.I | re.M,
    )
    return [index, *([ascii_lowercase.index(other[1].lower())] if other else [])]


def _is_denied(mark: re.Match[str]) -> bool:
    return bool(_DENIED_BEFORE.search(mark.string[max(0, mark.start() - 30) : mark.start()]))


def _by_text(plain: str, options: Sequence[str]) -> int | None:
    """A text that occurs only inside a longer option's does not count."""
    found = set()
    for index in sorted(range(len(options)), key=lambda index: -len(options[index])):
        words = re.split(r"[\s_]+", options[index].strip(" ."))
        whole = r"(?<![\w-])(?<!\d[.,])" + r"\s".join(map(re.escape, words)) + r"(?![\w-]|[.,]\d)"
        if words[0]:
            marks = re.finditer(rf"{whole}(?!{_DENIED_AFTER})", plain, re.I)
            found |= {index for mark in marks if not _is_denied(mark)}
            plain = re.sub(whole, "|", plain, flags=re.I)
    return found.pop() if len(found) == 1 else None
