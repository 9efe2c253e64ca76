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
    """Remove a model's `<think>` block, also one that was cut short."""
    return text.rpartition("</think>")[2].partition("<think>")[0]


def _without_markup(text: str) -> str:
    """Remove thinking, Markdown, LaTeX and answer tags, and tidy the spaces."""
    text = without_thinking(text)
    if len(text) > _LONGEST_READ:  # an answer comes first or last
        text = f"{text[: _LONGEST_READ // 2]}\n{text[-_LONGEST_READ // 2 :]}"
    text = re.sub(
        r"</?answer>|\\(?:boxed|text)(?=\{)|[*_`$\"\u201c\u201d{}#]", " ", text, flags=re.I
    )
    lines = (" ".join(line.split()) for line in text.splitlines())
    return re.sub(r" (?=[).:,])|(?<=\() ", "", "\n".join(filter(None, lines)))


def read_yes_no(text: str) -> str | None:
    """Read a reply as "yes" or "no". Return None if it is unclear.

    The first word decides if it is one of the two. Otherwise only one of them may occur.
    """
    plain = _without_markup(text).lower()
    if re.match(r"\W*(yes|no) ?(/|or|and) ?(yes|no)\b", plain):
        return None
    words = re.findall(r"[^\W_]+(?:-[^\W_]+)*", plain)
    found = {"yes", "no"}.intersection(words[:1])
    if not found:
        found = {"yes", "no"}.intersection(words)
    return found.pop() if len(found) == 1 else None


def read_choice(text: str, options: Sequence[str]) -> int | None:
    """Find the option that a reply names: by a stated letter, a leading one, or its text.

    Return its index, or None if the reply names none or several.
    """
    plain, letters = _without_markup(text), ascii_lowercase[: len(options)]
    if not letters:
        return None
    for start, end in _LETTER_FORMS:
        marks = re.finditer(rf"{start}([{letters}])(?![\w-]|[.']\w){end}", plain, re.I | re.M)
        named = {index for mark in marks for index in _named_at(mark, plain, options)}
        if named:
            return named.pop() if len(named) == 1 else None
    return _by_text(plain, options)


def _named_at(mark: re.Match[str], plain: str, options: Sequence[str]) -> list[int]:
    """List the option of a matched letter, and a second one if the reply offers it right after."""
    index = ascii_lowercase.index(mark[1].lower())
    rest = plain[mark.end() :]
    option_text = rf"[)\].:]?(?: {re.escape(options[index])})?"
    is_article = index == 0 and re.match(
        rf" (?!{_NO_NOUN}|{re.escape(options[0])}$)\w", rest, re.I | re.M
    )
    if is_article or _is_denied(mark) or re.match(option_text + _DENIED_AFTER, rest, re.I):
        return []
    second = re.match(
        rf"{option_text}{_JOINED}\(?([{ascii_lowercase[: len(options)]}])(?:[)\]:]|\.(?!\w)|$)"
        rf"(?!{_DENIED_AFTER})",
        rest,
        re.I | re.M,
    )
    if second:
        return [index, ascii_lowercase.index(second[1].lower())]
    return [index]


def _is_denied(mark: re.Match[str]) -> bool:
    """Say whether the words just before a match rule it out, as in "not (b)"."""
    return bool(_DENIED_BEFORE.search(mark.string[max(0, mark.start() - 30) : mark.start()]))


def _by_text(plain: str, options: Sequence[str]) -> int | None:
    """Find the one option whose text occurs, other than inside a longer option's text."""
    found = set()
    for index in sorted(range(len(options)), key=lambda index: -len(options[index])):
        words = re.split(r"[\s_]+", options[index].strip(" ."))
        whole = r"(?<![\w-])(?<!\d[.,])" + r"\s".join(map(re.escape, words)) + r"(?![\w-]|[.,]\d)"
        if words[0]:
            marks = re.finditer(rf"{whole}(?!{_DENIED_AFTER})", plain, re.I)
            if any(not _is_denied(mark) for mark in marks):
                found.add(index)
            plain = re.sub(whole, "|", plain, flags=re.I)
    return found.pop() if len(found) == 1 else None
