# Log nothing to MLflow. The results are still saved in the sweep's folder.
kind: none
