"""A user's own Python object in a model. The file notes that there is one, and never holds it."""

from dataclasses import dataclass
from typing import Any

from aia.core.errors import AiaError
from aia.core.storage import storable


@storable("external")
@dataclass(frozen=True)
class External:
    option: str

    @staticmethod
    def of(option: str, value: Any) -> "External":
        external = External(option)
        external.bind(value)
        return external

    def bind(self, value: Any) -> None:
        vars(self)["_value"] = value

    @property
    def value(self) -> Any:
        if vars(self).get("_value") is None:
            raise AiaError(
                f"This model was trained with your own {self.option}, which its file does not hold. "
                f"Use it from Python: aia.load(PATH, {self.option}=...)."
            )
        return vars(self)["_value"]
