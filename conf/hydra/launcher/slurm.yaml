# One job array per distinct request. A job that runs out of time is requeued and resumes.
defaults:
  - submitit_slurm

gpus_per_node: ${model.resources.gpus}
cpus_per_task: ${model.resources.cpus}
mem_gb: ${model.resources.mem_gb}
timeout_min: ${model.resources.timeout_min}
max_num_timeout: 10
