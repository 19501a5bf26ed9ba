"""Optional upload to the JRC's TAD server, so that an IDSL can switch over and keep its place there."""
