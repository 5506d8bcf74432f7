
r1.Z
	loadgen/7f9f243d065de-2:9/5Z
	loadgen/5f9f243d065de-1:1/4Z 
	loadgen/4f9f243d065de-2:11/1Z
	loadgen/3f9f243d065de-1:4/1Z
	loadgen/6f9f243d065de-1:5/1"
d8031f29b4780f1be77b8295"
22884f8e0d242ef533bb5050"
f9f243d065de-0"
f9f243d065de-2"
f9f243d065de-1"
f9f243d065de-3"
e2baa1b99e707ab4dfbd1e66"
386a73c44470c0822655749b"
562687048ac9bc7e8a27b3f1