"""Any text table: `layout` finds it, `columns` chooses by `headings`, and `reader` reads it in `blocks`."""
