"""The web page, and the charts that it shares with GET /models/{id}/plot."""
