name: gemma3
checkpoint: google/gemma-3-4b-it
resources:
  mem_gb: 64
  timeout_min: 240
