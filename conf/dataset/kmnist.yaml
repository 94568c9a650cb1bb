name: kmnist
