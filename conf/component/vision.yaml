name: vision
parts: [vision]
