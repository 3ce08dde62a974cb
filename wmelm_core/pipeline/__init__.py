"""The steps of training and updating that are the same for every learner."""
