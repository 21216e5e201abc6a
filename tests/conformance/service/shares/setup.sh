scontrol reconfigure
sleep 3
