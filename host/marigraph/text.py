"""Text from files, gauges and servers, made safe to show."""


def printable(text: str) -> str:
    """With a space for each control character, which would be an order to the terminal."""
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)
