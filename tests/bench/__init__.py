"""`make bench`: how long runs take, beside a ping and beside k3s-ansible."""
