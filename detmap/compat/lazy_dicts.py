"""Dicts that leave costly items until they are used. Clients need real dicts, so every method is wrapped."""

from collections.abc import Callable
from typing import Any

_LEFT_ALONE = {
    *("__new__", "__init__", "__getattribute__", "__sizeof__", "__hash__", "__doc__", "__class_getitem__", "fromkeys")
}


def filled_at_first_use(kind: Any) -> Any:
    """Before any method of dict that it does not define, an instance takes `_items_left()` and its base class."""

    def filling_first(name: str) -> Callable[..., Any]:
        def method(*arguments: Any, **options: Any) -> Any:
            for argument in arguments:
                if type(argument) is kind:
                    dict.update(argument, argument._items_left())
                    argument.__class__ = kind.__base__
            return getattr(dict, name)(*arguments, **options)

        return method

    for name in vars(dict).keys() - vars(kind).keys() - _LEFT_ALONE:
        setattr(kind, name, filling_first(name))
    return kind
