"""The dashboard and its HTTP API.

A request passes through `server`, `guard` and `app` to one of the `routes`, which reads the store through
`context.WebContext` and answers with one of the `schemas`. The browser's files are in `page/`.
"""
