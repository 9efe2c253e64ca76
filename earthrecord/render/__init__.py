"""Paragraphs and tables as text, Markdown, LaTeX and HTML. It knows no benchmark."""
