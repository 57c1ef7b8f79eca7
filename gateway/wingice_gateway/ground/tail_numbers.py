"""Tail numbers, as people type them and as they are searched."""

import re
from typing import Annotated

from pydantic import AfterValidator

from wingice.domain.validation import quote_value


def _normalize_tail_number(text: str) -> str:
    normalized = " ".join(re.sub("[\u2010-\u2015]", "-", text).upper().split())
    if not re.fullmatch(r"[A-Z0-9][A-Z0-9 +-]{0,15}", normalized):
        raise ValueError(
            f"tail_number={quote_value(text)} must be up to 16 letters, digits and hyphens, as in G-EZAB."
        )
    return normalized


def get_tail_key(tail_number: str) -> str:
    """Return the search key, under which `G-EZAB` and `gezab` are one aircraft."""
    return re.sub("[^A-Z0-9]", "", tail_number.upper())


TailNumber = Annotated[str, AfterValidator(_normalize_tail_number)]
