"""`Fixed`: an attribute that a constructor sets, and that nothing may set again."""

from typing import TYPE_CHECKING, Generic, TypeVar

T = TypeVar("T")


class Fixed(Generic[T]):
    """With no `__get__`, reading it is as quick as reading any attribute."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, holder: object, value: T) -> None:
        if self._name in vars(holder):
            raise AttributeError(
                f"the {self._name} of a {type(holder).__name__} cannot be changed: make a new one"
            )
        vars(holder)[self._name] = value

    if TYPE_CHECKING:

        def __get__(self, holder: object, owner: type | None = None) -> T: ...
