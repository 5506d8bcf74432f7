
r3Z
	loadgen/7f9f243d065de-1:3/0Z
	loadgen/5f9f243d065de-1:1/4Z
	loadgen/4f9f243d065de-3:1/0Z
	loadgen/3f9f243d065de-2:3/2Z
	loadgen/1f9f243d065de-1:2/6"
d8031f29b4780f1be77b8295"
22884f8e0d242ef533bb5050"
f9f243d065de-0"
f9f243d065de-2"
f9f243d065de-1"
f9f243d065de-3"
e2baa1b99e707ab4dfbd1e66