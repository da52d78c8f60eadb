name: llava
checkpoint: llava-hf/llava-1.5-7b-hf
resources:
  mem_gb: 64
  timeout_min: 180
