"""The instruments. Each has a parser that only takes bytes, and a driver that `threads` polls.

To add one, write a class with the methods of `threads.Sensor`, give it settings in `settings`, and start it in
`threads._open_sensors`. It hands the daemon the kinds of reading in `readings`.
"""
