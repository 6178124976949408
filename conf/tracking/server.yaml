# Log the runs to the MLflow server that the environment variable MLFLOW_TRACKING_URI names.
kind: server
