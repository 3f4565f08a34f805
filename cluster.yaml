# A Ray cluster on AWS: a head, and CPU and GPU workers that come and go with the work.
# It has not been launched. docs/cluster.md says what to create first; fill in each CHANGE-ME.
cluster_name: docsieve
auth_mode: token  # `ray up` sends this machine's token to every node, and makes one if there is none.
max_workers: 12
upscaling_speed: 2.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  use_internal_ips: true
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It runs the drivers, and no workers.
    node_config:
      <<: &every_node
        ImageId: ami-CHANGE-ME  # Ubuntu with NVIDIA's driver, Python 3.14 and its venv module.
        # Without a group of yours, Ray makes one that opens SSH to the world.
        NetworkInterfaces:
          - {DeviceIndex: 0, SubnetId: subnet-CHANGE-ME, Groups: [sg-CHANGE-ME], AssociatePublicIpAddress: false}
        BlockDeviceMappings:
          - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}}
      InstanceType: m7i.xlarge
      IamInstanceProfile: {Name: docsieve-head}
  cpu:
    min_workers: 0
    max_workers: 10
    resources: {CPU: 16}
    node_config:
      <<: *every_node
      InstanceType: m7i.4xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: docsieve-worker}
  gpu:
    min_workers: 0
    max_workers: 2
    resources: {CPU: 8, GPU: 1}
    node_config:
      <<: *every_node
      InstanceType: g6.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: docsieve-worker}

file_mounts:
  ~/docsieve/dist: ./dist  # From `pip wheel --no-deps -w dist .`
  ~/docsieve/jobs: ./jobs
  ~/docsieve/tune: ./tune
cluster_synced_files: []

setup_commands:
  - python3.14 -m venv ~/venv
  - ~/venv/bin/pip install ~/docsieve/dist/docsieve-*.whl boto3
  - grep -q venv/bin ~/.profile || echo 'export PATH=~/venv/bin:$PATH' >> ~/.profile

# Jobs inherit these variables. DOCSIEVE_GPUS is the number that the gpu nodes above can add up to.
head_start_ray_commands:
  - ray stop
  - >-
    cd ~/docsieve; ulimit -n 65536;
    DOCSIEVE_CACHE=s3://CHANGE-ME/cache DOCSIEVE_GPUS=2
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
