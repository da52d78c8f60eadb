name: qwen2_5
checkpoint: Qwen/Qwen2.5-VL-7B-Instruct
resources:
  mem_gb: 48
  timeout_min: 120
