from marigraph.service.web_settings import WebSettings

Web = WebSettings  # TEMPORARY ALIAS
