"""Reading an answer out of free text. Any clear answer counts, and none is guessed."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from string import ascii_lowercase

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)"

_LONGEST_READ = 20_000
_SPECIAL_TOKEN = re.compile(
    r"<\|[^<>|]{1,40}\|>|</?(?:s|bos|eos|pad|(?:start|end)_of_turn)>|\[/?INST\]"
)
_FINAL_CHANNEL = "<|channel|>final<|message|>"
_MARKS = str.maketrans(
    "\u3002\u3001\u3010\u3011\u300c\u300d\u300e\u300f\u3014\u3015\u2018\u2019", ".,()()()()''"
)
_EAST_ASIAN = r"[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]"
_SCRIPT_CHANGE = re.compile(rf"(?<={_EAST_ASIAN})(?=[A-Za-z\d(])|(?<=[A-Za-z\d])(?={_EAST_ASIAN})")
# The words that announce an answer in other languages, and the English that they are read as.
_ENGLISH = {
    "最终|最終的な|最終|최종": "final",
    r"(?:答案|答え|解答|正解|回答|정답|答(?=\s?:))(?:应该|應該|应|應)?[是为為はが은]?": "answer",
    r"\b(?:respuesta|resposta|risposta|réponse|antwort|ответ)(?: (?:correcta|correta|corretta|"
    r"correcte|finale?))?(?: (?:es|é|è|est|ist|lautet)\b)?(?: la\b)?": "answer",
    "(?<![不没])(?:故|应|應|所以|因此)[选選]择?(?![项項])": "answer",
    "选项|選項|選択肢": "option",
    "不是": "not",
    "或者|或|还是": "or",
}
_YES_NO = {"是": "yes", "是的": "yes", "否": "no", "はい": "yes", "いいえ": "no"}
# Earth-Bench asks for a tag that is closed without a slash, and GLM's box swallows its "<".
_TAGGED = re.compile(
    r"(?<![/\w])<?answer>\s*((?:(?!</?answer>).){1,400})(?:</?answer>|\Z)", re.I | re.S
)
_FINAL_ANSWER = re.compile(r"\bfinal answer\b", re.I)
_CORRECTION = re.compile(
    r"\b(?:wait|actually|correction|sorry|oops|on (?:second thought|reflection|closer \w+)|"
    r"scratch that|my mistake|i was wrong)\b|(?:^|(?<=[.!] ))no,|等等|更正|不对|抱歉",
    re.I | re.M,
)
_ANSWER = r"(?:answer|(?:correct|right|best|appropriate) (?:choice|option))"
# What may come before a letter and after it, from the surest form to the least sure.
_LETTER_FORMS = (
    (rf"\b{_ANSWER}\b(?: is| would be)?[\s:=-]*(?:option\s)?[(\[]?", ""),
    (r"\A[(\[']?", r"(?=[)\].:,/]|'?$|\s(?:or|and|-)\s)"),
    (r"\b(?:option|choice)\b(?: is)?[\s:]*[(\[]?", ""),
    (r"(?<![\w)])\(?", r"(?=\))"),
    (r"^", r"(?=\.|$)"),
)
# After a correction, "option b" may still be a mere mention.
_CORRECTED_FORMS = (
    _LETTER_FORMS[0],
    (r"(?:\A|\b(?:it is|it's|should be|i meant?))[\s:,.!-]*(?:option\s)?[(\[]?", r"(?=[)\].!]|$)"),
)
# The letter is a choice in "B.2 lakes", but not in "A > C > B" or in "C.jpg".
_LETTER_ENDS = r"(?![\w-]| ?[<>=]|'\w|\.(?-i:[a-z]))"
_IN_A_LIST = re.compile(r"\b[A-Z](?:,|,? or|,? and) $")
_JOINED = r"\s?(?:[,;/&]|\s|\bor\b|\band\b|\bmaybe\b){1,6}"
# Before these, an "a" can be no article.
_NO_NOUN = r"(?:because|since|as|which|given|based|or|and|is|looks|seems)\b"
_DENIED_BEFORE = re.compile(
    r"(?:\bnot|n't|\brules? out|\bexcept|\brather than)(?: an?| the)? \(?$", re.I
)
_DENIED_AFTER = r"(?:(?: is (?:not|wrong|incorrect|unlikely)|: no)\b| 不对| 错| 不正确)"


def without_thinking(text: str) -> str:
    """Remove a model's special tokens and its thinking, also if that was cut short."""
    if "<|channel|>" in text:
        text = text.rpartition(_FINAL_CHANNEL)[2] if _FINAL_CHANNEL in text else ""
    text = text.rpartition("</think>")[2].partition("<think>")[0]
    # DeepSeek writes its tokens with full-width bars.
    return _SPECIAL_TOKEN.sub(" ", text.replace("\uff5c", "|"))


def _in_plain_letters(text: str) -> str:
    """Turn full-width letters and marks into ASCII, and set East Asian words apart from them."""
    return _SCRIPT_CHANGE.sub(" ", unicodedata.normalize("NFKC", text).translate(_MARKS))


def _without_markup(text: str) -> str:
    """Remove thinking, Markdown and LaTeX, and all outside the last answer tag if there is one."""
    text = without_thinking(text)
    if len(text) > _LONGEST_READ:  # an answer comes first or last
        text = f"{text[: _LONGEST_READ // 2]}\n{text[-_LONGEST_READ // 2 :]}"
    if tagged := [each for each in _TAGGED.findall(text) if each.strip()]:
        text = tagged[-1]
    text = _in_plain_letters(text)
    for words, english in _ENGLISH.items():
        text = re.sub(words, f" {english} ", text, flags=re.I)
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
    words = [_YES_NO.get(word, word) for word in re.findall(r"[^\W_]+(?:-[^\W_]+)*", plain)]
    found = {"yes", "no"}.intersection(words[:1])
    if not found:
        found = {"yes", "no"}.intersection(words)
    return found.pop() if len(found) == 1 else None


def read_choice(text: str, options: Sequence[str]) -> int | None:
    """Find the option that a reply names: by a stated letter, a leading one, or its text.

    A final answer, or one after a correction, goes before the rest. Return the option's index, or
    None if the reply names none or several.
    """
    if not options:
        return None
    plain, options = _without_markup(text), [_in_plain_letters(option) for option in options]
    for part, forms in _parts_to_read(plain):
        if named := _by_letter(part, options, forms):
            return named.pop() if len(named) == 1 else None
    return _by_text(plain, options)


def _parts_to_read(plain: str) -> Iterator[tuple[str, Sequence[tuple[str, str]]]]:
    """List what follows the last "final answer" and the last correction, and then the whole."""
    starts: dict[int, Sequence[tuple[str, str]]] = {}
    if finals := list(_FINAL_ANSWER.finditer(plain)):
        starts[finals[-1].start()] = _LETTER_FORMS[:1]
    if corrections := list(_CORRECTION.finditer(plain)):
        starts[corrections[-1].end()] = _CORRECTED_FORMS
    for start in sorted(starts, reverse=True):
        yield plain[start:], starts[start]
    yield plain, _LETTER_FORMS


def _by_letter(plain: str, options: Sequence[str], forms: Sequence[tuple[str, str]]) -> set[int]:
    """Collect the options whose letters are named in the first form that names any."""
    letters = ascii_lowercase[: len(options)]
    for start, end in forms:
        marks = re.finditer(rf"{start}([{letters}]){_LETTER_ENDS}{end}", plain, re.I | re.M)
        if named := {index for mark in marks for index in _named_at(mark, plain, options)}:
            return named
    return set()


def _named_at(mark: re.Match[str], plain: str, options: Sequence[str]) -> list[int]:
    """List the option of a matched letter, and a second one if the reply offers it right after."""
    index = ascii_lowercase.index(mark[1].lower())
    rest = plain[mark.end() :]
    option_text = rf"[)\].:]?(?: {re.escape(options[index])})?"
    is_article = index == 0 and re.match(
        rf" (?!{_NO_NOUN}|{re.escape(options[0])}$)[a-z\d]", rest, re.I | re.M
    )
    is_listed = _IN_A_LIST.search(plain, max(0, mark.start(1) - 8), mark.start(1))
    if (
        is_article
        or is_listed
        or _is_denied(mark)
        or re.match(option_text + _DENIED_AFTER, rest, re.I)
    ):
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
