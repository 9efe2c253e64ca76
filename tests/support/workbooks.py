"""Workbooks for tests."""

from contextlib import contextmanager

import openpyxl


def save_xlsx(path, worksheets):
    """Write the rows of each worksheet, by its name."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in worksheets.items():
        worksheet = workbook.create_sheet(name)
        for row in rows:
            worksheet.append(row)
    workbook.save(path)
    return path


@contextmanager
def editing(path):
    workbook = openpyxl.load_workbook(path)
    yield workbook
    workbook.save(path)
