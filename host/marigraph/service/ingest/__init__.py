"""From the broker to the store: queueing, checking and storing messages, and asking again for what is missing."""
