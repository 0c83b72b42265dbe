---
# What a host needs before it runs k3s, and the files that it gets.
each:
  scope: host
  read_by: [k3s_server, k3s_agent]
variables:
  k3s_firewall:
    description: The active firewall to open, V(auto), V(ufw) or V(firewalld). V(false) leaves it alone.
    form: text
    default: auto
    defined: false
    example: ufw
  k3s_firewall_members:
    description: Addresses or ranges to let in as members of the cluster.
    form: names
    example: [192.0.2.0/24]
  k3s_firewall_member_ports:
    description: More ports to open to members, like V(4240/tcp).
    form: names
    example: [4789/udp, 9500-9504/udp]
  k3s_firewall_api_sources:
    description: Who may reach the API besides members. By default anyone, unless a firewall rule of yours limits that
      port.
    form: names
    example: [198.51.100.0/24]
  k3s_selinux:
    description: Whether to install k3s's SELinux policy and confine containers, V(auto), V(true) or V(false).
    form: text
    default: auto
    defined: false
    example: true
  k3s_selinux_repo:
    description: A mirror of Rancher's RPM repository. V(false) adds none.
    form: text
    secret: parts
    example: https://mirror.example.org/rancher-rpm
  k3s_selinux_package:
    description: The RPM file of C(k3s-selinux) on the controller.
    form: text
    example: /srv/rpms/k3s-selinux.rpm
  k3s_kernel_modules:
    description: Kernel modules to load now and at boot.
    form: names
    example: [ip_vs, ip_vs_rr]
  k3s_sysctls:
    description: Kernel settings, as a mapping or as lines of C(name = value).
    form: mapping or text
    example: {vm.max_map_count: 262144}
  k3s_proxy:
    description: The nodes' proxy, as one URL or one for each scheme.
    form: mapping or text
    secret: parts
    keys: [http, https]
    example: http://proxy.example.org:3128
  k3s_no_proxy:
    description: More names, domains and ranges to reach without the proxy.
    form: names
    example: [.example.org]
  k3s_service_environment:
    description: More variables for the service's environment, as a mapping.
    form: mapping
    secret: parts
    example: {GOGC: 50}
  k3s_service_options:
    description: More systemd directives for the service, as a mapping. A list repeats its directive.
    form: mapping
    example: {MemoryMax: 4G}
  k3s_images:
    description: Image archives of your own for k3s to import, as files or folders on the controller.
    form: list or text
    example: [/srv/images/shop.tar.zst]
  k3s_static_pods:
    description: Pods for this host's kubelet to run by itself, given as in C(k3s_manifests).
    form: list
    secret: parts
    keys: [name, path, content]
    example: [/srv/pods/haproxy.yaml]
  k3s_containerd_template:
    description: The template of containerd's configuration, as a file on the controller or as text.
    form: text
    secret: parts
    example: /srv/containerd/gpu.toml.tmpl
  k3s_kubelet_config:
    description: Settings for the kubelet's configuration file, as a mapping. They are for those that have no flag.
    form: mapping
    example: {shutdownGracePeriod: 30s}
  k3s_bin_dir:
    description: The folder for the binary on a new node. By default C(/usr/local/bin).
    form: text
    example: /opt/bin
  k3s_allow_reboot:
    description: Reboot a host that needs it before it can run k3s.
    form: flag
    default: false
    defined: false
    example: true
  k3s_registries:
    description: The content of k3s's C(registries.yaml).
    form: mapping
    secret: parts
    keys: [mirrors, configs]
    example: {mirrors: {docker.io: {endpoint: ["https://registry.example.org:5000"]}}}
  k3s_labels:
    description: The Node's labels, as a mapping or as C(key=value) words.
    form: mapping or text
    example: {rack: r7}
  k3s_taints:
    description: The Node's taints, each like C(key=value:NoSchedule).
    form: list or text
    example: ["dedicated=gpu:NoSchedule"]
