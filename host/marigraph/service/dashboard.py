from marigraph.web.dashboard import start_dashboard as start_dashboard  # TEMPORARY ALIAS
