"""One-token mutations of Lua source, and rewordings that change nothing."""

import random
import re

TOKEN = re.compile(
    r"""--[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\d+\.?\d*(?:e\d+)?|[A-Za-z_]\w*|\.\.\.?|[=~<>]=|\S""",
)
SWAPS = {
    ">": [">=", "<"], ">=": [">", "<="], "<": ["<=", ">"], "<=": ["<", ">="], "==": ["~="], "~=": ["=="],
    "and": ["or"], "or": ["and"], "not": [""], "true": ["false"], "false": ["true"], "nil": ["0", '""'],
    "+": ["-"], "-": ["+"], "*": ["+", "/"], "/": ["*"],
}  # fmt: skip


def tokens(source: str) -> list[re.Match[str]]:
    return [token for token in TOKEN.finditer(source) if not token[0].startswith("--")]


def replacements(words: list[str], at: int) -> list[str]:
    """What a slip of the hand or of the mind might put in place of a token."""
    word = words[at]
    if word in SWAPS:
        return SWAPS[word]
    if word[0].isdigit():
        return [f"{number:.10g}" for number in {float(word) + 1, float(word) - 1, float(word) * 2} if number != float(word)]
    if word[0] in "\"'":
        return [f"{word[:-1]}x{word[0]}", *([word[:-2] + word[0]] if len(word) > 3 else [])]
    if words[at - 1] == ".":
        same_table = {words[other] for other in range(2, len(words)) if words[other - 2 : other] == words[at - 2 : at]}
        return list(same_table - {word})
    return []


def mutate(source: str, rng: random.Random) -> tuple[str, str]:
    """The source with one token changed, and the change in a few words."""
    found = tokens(source)
    words = [token[0] for token in found]
    at = rng.choice([at for at in range(len(words)) if replacements(words, at)])
    new, token = rng.choice(sorted(replacements(words, at))), found[at]
    line = source.count("\n", 0, token.start()) + 1
    column = token.start() - source.rfind("\n", 0, token.start())
    # The blank keeps a minus from joining another into a comment.
    return f"{source[: token.start()]} {new}{source[token.end() :]}", f"{line}:{column}: {token[0]} -> {new}"


def reword(source: str) -> str:
    """With other names for its variables, `a["b"]` for `a.b`, no comments, and other line breaks."""
    words = [token[0] for token in tokens(source)]
    own = {words[at + 1] for at, word in enumerate(words) if word == "local"} - {"function"}
    own |= {"job", "job_desc", "job_rec", "part_list", "options"}
    text, depth = ["-- Reworded.\n\n"], 0
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        depth += (word == "{") - (word == "}")
        is_key = depth > 0 and before in "{," and after == "="
        if before == ".":
            text[-1] = f'["{word}"]'
        else:
            text.append(f"my_{word}" if word in own and before != ":" and not is_key else word)
        text += ["\n"] if word in {"then", "do", "and", "or"} else []
    return " ".join(text) + "\n"
