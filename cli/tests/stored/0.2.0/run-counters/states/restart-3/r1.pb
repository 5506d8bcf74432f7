
r1P
	loadgen/5
	loadgen/1
	loadgen/3
	loadgen/7
	loadgen/6
	loadgen/4"
9a53d907a67f8cda8bc9d77d"
acac0b6c8803c5b86529d691"
09f27a8df3d5-0"
09f27a8df3d5-2"
09f27a8df3d5-1"
09f27a8df3d5-3
"
d0a1ac4f9390794e13c16b2d"
a51fb1240dc577037b1b776b"
a4f1e5503402fc8cbcb63c92"
3561e3d4da83b43373c14aff"
9b096db1b4d8ba443f204e56"
00db1046a374fc1bf518f39c"
5188030f01c8f2fa44e3b0cb"
adec26d42d9d88f69d8b549d"
ca29d3c0383de9e3da7077ee