_target_: class_means.ClassMeans
name: class_means
