"""Reading quantile forecasts: tables with a column or a line for each level, forecast hubs, and arrays."""
