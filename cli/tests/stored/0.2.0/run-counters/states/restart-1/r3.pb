
r3
	loadgen/5
	loadgen/1"
9a53d907a67f8cda8bc9d77d"
acac0b6c8803c5b86529d691"
09f27a8df3d5-0"
09f27a8df3d5-2"
09f27a8df3d5-1"
09f27a8df3d5-3"
d0a1ac4f9390794e13c16b2d