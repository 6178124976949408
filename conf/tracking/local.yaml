# Log the runs to a local MLflow database, in the folder multirun/.
kind: local
