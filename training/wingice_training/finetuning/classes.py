"""Maps the names in a user's labels to the model's classes."""

import re
from collections.abc import Iterable

from wingice.domain.assessment import BACKGROUND, ICE, UNLABELLED, WING
from wingice.errors import InvalidInput

CLASSES = {"ice": ICE, "wing": WING, "background": BACKGROUND, "ignore": UNLABELLED}

# Each class's keywords, and the qualifiers allowed with them. Any other name, such as "no ice", is rejected.
_CLASS_WORDS = {
    ICE: (
        "ice icing rime glaze frost snow accretion eis glace givre hielo ghiaccio gelo 冰 结冰 积冰 覆冰",
        "clear mixed runback hoar horn area region mask wing airfoil blade on leading edge",
    ),
    WING: (
        "wing wings airfoil aerofoil blade flügel aile ala 机翼",
        "clean bare aircraft surface area region mask",
    ),
    BACKGROUND: ("background bg sky 背景", ""),
    UNLABELLED: ("ignore void unlabelled unlabeled unsure unknown", ""),
}


class ClassNames:
    """`overrides` holds the user's NAME=CLASS pairs, which take precedence over the keywords."""

    def __init__(self, overrides: Iterable[str] = ()) -> None:
        self._overrides: dict[str, int] = {}
        self.resolved: dict[str, str] = {}  # each name encountered, and its class
        for pair in overrides:
            name, _, class_name = (each.strip().casefold() for each in pair.rpartition("="))
            if not name or class_name not in CLASSES:
                raise InvalidInput(
                    f"--class {pair!r} should be NAME=CLASS, with one of: {', '.join(CLASSES)}."
                )
            self._overrides[name] = CLASSES[class_name]

    def is_overridden(self, name: str) -> bool:
        return name.strip().casefold() in self._overrides

    def resolve_class(self, name: str, default_class: int | None = None) -> int:
        class_index = self._overrides.get(
            name.strip().casefold(), _match_class_words(name) if default_class is None else default_class
        )
        if class_index is None:
            raise InvalidInput(
                f"The class of the label {name!r} is ambiguous. Pass --class '{name}=ice' "
                "(or =wing, =background or =ignore)."
            )
        self.resolved[name] = next(word for word, value in CLASSES.items() if value == class_index)
        return class_index


def _match_class_words(name: str) -> int | None:
    words = set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
    for value, (keywords, qualifiers) in _CLASS_WORDS.items():
        if not words.isdisjoint(keywords.split()) and words <= {*keywords.split(), *qualifiers.split()}:
            return value
    return None
