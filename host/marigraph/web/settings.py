from marigraph.service.settings.web import WebSettings

Web = WebSettings  # TEMPORARY ALIAS
