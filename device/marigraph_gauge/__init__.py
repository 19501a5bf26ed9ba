"""The program on the quay: sensors to records, a log, and the uplink."""
