"""The built-in templates. Each module holds some related ones, with their methods."""

from earthrecord.drafting.templates import (
    anomalies,
    comparisons,
    loss_dates,
    loss_maps,
    seasons,
    trends,
    water,
)

TEMPLATES = {
    template.name: template
    for module in (trends, comparisons, water, loss_dates, loss_maps, anomalies, seasons)
    for template in module.TEMPLATES
}
