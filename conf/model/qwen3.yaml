name: qwen3
checkpoint: Qwen/Qwen3-VL-8B-Instruct
resources:
  mem_gb: 48
  timeout_min: 120
