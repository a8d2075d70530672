"""Most names come from the code. This module marks those that come from the program's data."""


class RunString(str):
    """This is a string that the running program held, such as a loop's item or a dictionary's key.

    A name that is made of one keeps this type, so that `source=False` can leave it out.
    """

    __slots__ = ()
