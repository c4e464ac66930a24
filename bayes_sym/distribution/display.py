"""How a Distribution shows itself."""


class Displayed:
    """The members of Distribution that print, explain and plot."""
