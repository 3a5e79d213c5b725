package client

type erase struct{}
