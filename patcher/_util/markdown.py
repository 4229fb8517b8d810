"""Embed untrusted text in Markdown."""

import re


def format_code_block(text: str, language: str = "") -> str:
    """Return `text` as a fenced code block, in which no link, mention or markup is rendered.

    The fence is longer than any run of backticks in `text`, so `text` cannot close the block.
    """
    fence = "```" + max(re.findall("`+", text), key=len, default="")
    return f"{fence}{language}\n{text}\n{fence}"
