package client

type preview struct{}
