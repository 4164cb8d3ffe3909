"""The task `quantile`: forecasts at several levels, which any model may lack for any row."""
