<mujoco model="cart-pole">
  <option timestep="0.004" integrator="implicitfast"/>
  <worldbody>
    <body name="cart" pos="0 0 0.6">
      <joint name="rail" type="slide" axis="1 0 0" damping="2"/>
      <geom type="box" size="0.08 0.04 0.03" mass="1" contype="0" conaffinity="0"/>
      <body name="pole">
        <joint name="pivot" axis="0 1 0" damping="0.005"/>
        <inertial pos="0 0 -0.25" mass="0.3" diaginertia="0.004 0.004 0.0001"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.45" size="0.01" contype="0" conaffinity="0"/>
        <site name="imu" pos="0 0 -0.1"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="drive" joint="rail" ctrlrange="-8 8"/>
  </actuator>
  <sensor>
    <gyro name="gyro" site="imu"/>
  </sensor>
</mujoco>
