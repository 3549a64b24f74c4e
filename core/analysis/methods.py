"""The methods that scores are given for."""

OURS = "GNNWR"
METHODS = {
    OURS: "Deep GNNWR",
    "LOGISTIC": "Logistic regression",
    "OLS": "Linear model (OLS)",
    "GWR": "GWR",
    "KRIGING": "Kriging",
    "FOREST": "Random forest",
}
