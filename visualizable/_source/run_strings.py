"""The mark of a name that comes from the program's data, and not from its code."""


class RunString(str):
    """A string that the running program held, such as a loop's item or a dictionary's key.

    A name that is made of one keeps this type, so that `source=False` can leave it out.
    """

    __slots__ = ()
