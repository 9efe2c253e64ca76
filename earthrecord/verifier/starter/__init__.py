"""Plain pipelines. One is copied into each task as predict.py, so each stands alone."""
