"""Posts standard input to slurmrestd's socket, and prints the answer: post.py SOCKET VERSION"""

import http.client
import socket
import sys

connection = http.client.HTTPConnection("localhost")
connection.sock = socket.socket(socket.AF_UNIX)
connection.sock.connect(sys.argv[1])
connection.request("POST", f"/slurm/{sys.argv[2]}/job/submit", sys.stdin.read(), {"Content-Type": "application/json"})
print(connection.getresponse().read().decode())
