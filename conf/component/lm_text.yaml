name: lm_text
parts: [lm_text]
